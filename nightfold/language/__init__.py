"""Words and what is regular in them: dates, amounts, the third person, tokens. Pure."""
