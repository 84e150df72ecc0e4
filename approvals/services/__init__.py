"""Every write, each in one transaction with its events and the jobs that it calls for."""
