"""The clustering paper on arrays: success rates, costs, optimal guesses and classical rules."""
