"""The release. The build reads it from here."""

VERSION = "0.7.0"
