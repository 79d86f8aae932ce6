"""The measurements of `soft-locomotion bench` that train."""
