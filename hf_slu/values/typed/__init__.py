"""Readers that turn a slot's text into a number, an amount of money, a date, a time or a duration."""
