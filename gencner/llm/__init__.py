"""Asking a chat model for mentions: to label texts, and to compare a store with it."""
