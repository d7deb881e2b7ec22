"""What turns the core's tags into actions: values, intents, commands and calls; the server, exports and speech."""
