"""The release. The build reads it from here."""

VERSION = "0.8.1"
