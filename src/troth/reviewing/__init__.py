"""`troth review`: asking a review file's questions, and putting the answers into the contracts.

Start at `review`. `items` finds the questions and their contracts, and `answers` reads what a person wrote.
"""
