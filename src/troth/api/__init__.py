"""The public functions, one for each command. They return results and print nothing."""
