format_version: 1
description: A mattress of masses and springs, in which one foot's dent reaches the next.
origin: chosen
law: lattice
length: 1.4 # m, at least 1.2; the block moves along under the robot, which never reaches its edge
width: 1.4 # m, at least 1.2
thickness: 0.24 # m
spacing: 0.05 # m between masses; a foot presses on nine of them, so this also sets its size
layers: 3 # of moving masses, above a fixed one on the floor
density: 50 # kg/m3
firmness: 25000 # Pa: pressure over strain, when the whole top is pressed evenly
viscosity: 250 # Pa s: pressure over the rate of strain, likewise
cover: 5000 # N/m added to each spring along the top, which spreads a dent
mu_k: 0.7 # sliding friction
mu_s: 0.9 # static friction
