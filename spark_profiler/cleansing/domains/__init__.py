"""Cleansing against a knowledge base. Each distinct value is judged once."""
