"""What a user can choose, as frozen values that check themselves. Each choice is declared once."""
