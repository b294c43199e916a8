"""Where results go: rows, reports and messages, each checked first and then written whole."""
