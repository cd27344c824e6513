"""What an operator does to a home: status, doctor, rebuild, users, tokens, export and the demo."""
