"""Which checks a change to the app's sources can break."""
