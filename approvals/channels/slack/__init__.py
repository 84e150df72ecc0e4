"""Slack. Cards go out, clicks come in, and both wait in the outbox."""
