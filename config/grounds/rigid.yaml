format_version: 1
description: A hard floor.
origin: chosen
law: rigid
friction: 0.7
