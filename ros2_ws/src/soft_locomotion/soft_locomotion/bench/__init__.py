"""The measurements of `soft-locomotion bench` that need no torch."""
