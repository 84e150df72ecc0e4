"""The site: settings, URLs, command line, private Postgres and process supervision."""
