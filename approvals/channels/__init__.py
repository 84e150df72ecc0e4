"""The ways in which reviewdash reaches people and programs: email, Slack and webhooks."""
