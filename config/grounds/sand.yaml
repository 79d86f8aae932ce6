# Choi et al. (Science Robotics, 2023) trained for beach sand with sigma_flat from 1 to 10 MN/m3
# and sigma_cone from 0.15 to 0.6 MN/m3. These values are chosen within those ranges.
format_version: 1
description: Dry sand. It yields and keeps a footprint. A trotting Go1 sinks about 4 cm.
origin: chosen
law: granular
sigma_flat: 2.5e+6 # N/m3
sigma_cone: 0.6e+6 # N/m3
friction: 0.53 # tan(28 degrees), of dry sand in Wong's "Theory of Ground Vehicles"
