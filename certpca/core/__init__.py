"""The trusted core: all that a `verified` bound rests on, and nothing else (docs/certificate.md)."""
