"""Email. News waits for its burst to end, and is then sorted into one letter a person."""
