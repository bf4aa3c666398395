"""The release. The build reads it from here."""

VERSION = "0.6.0"
