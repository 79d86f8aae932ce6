format_version: 1
description: A rigid floor with a thin mattress on it, 6 cm high, from 0.6 m to 2 m ahead.
origin: chosen
law: rigid
friction: 0.7
patches:
  - { ground: mattress, x: [0.6, 2.0], y: [-1.0, 1.0], height: 0.06 } # m
