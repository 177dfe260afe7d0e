"""The web server around the pages: the HTTP API, the folder watcher and the launcher."""
