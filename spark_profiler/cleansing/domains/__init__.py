"""Cleansing against a knowledge base. Each distinct value is looked up once."""
