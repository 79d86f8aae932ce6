# The gait laboratory. A file given to `soft-locomotion gait --config` needs only what it changes.
# SI units. Values marked "paper" are those of Alarazah et al., "Foot-Ground Contact Modelling of
# Quadruped Robot" (2025). It gives none of the others, so they are chosen.
format_version: 1

robot: paper # or go1
gait: walk # walk, trot, pace, bound, or a table of hip and knee angles
pattern: walk # whose offsets and period a table takes, where it has none of its own
ground: soil_compact_clay # a preset's name, or a ground file
seconds: 4
time_step: 0.0001 # a shorter one bears stiffer soil
control_period: 0.001

# duty: the share of the cycle for which a foot is down.
# offsets: how far into the cycle FR, FL, RR and RL touch down.
# stroke, lift: a foot's travel on the ground and its height in the air, over the stance height.
# Nothing balances the robot, so the pace and the bound keep their feet down for long.
gaits:
  walk: { period: 0.6, duty: 0.8, offsets: [0.25, 0.75, 0.0, 0.5], stroke: 0.5, lift: 0.25 }
  trot: { period: 0.3, duty: 0.6, offsets: [0.5, 0.0, 0.0, 0.5], stroke: 0.4, lift: 0.2 }
  pace: { period: 0.5, duty: 0.8, offsets: [0.0, 0.5, 0.0, 0.5], stroke: 0.4, lift: 0.3 }
  bound: { period: 0.3, duty: 0.8, offsets: [0.5, 0.5, 0.0, 0.0], stroke: 0.4, lift: 0.2 }

# The [integral, derivative] orders that the report compares; 0 leaves that term out.
compared_orders: [[0, 1], [1, 1], [0.5, 0.5], [0.7, 0.7], [1, 1.2]]

paper:
  mass: 4 # paper; the body has what the legs leave of it
  stance_height: 0.24 # from a hip down to its foot's centre
  body:
    size: [0.5, 0.3, 0.2] # paper; length, width, height
    segments: 3 # 1 for a rigid body
    stiffness: 40 # N m/rad of the hinge between two segments, which bends up and down
    damping: 0.5 # N m s/rad
  leg:
    lengths: [0.15, 0.15] # above and below the knee
    radius: 0.015
    density: 625 # paper; kg/m3
    foot_radius: 0.02 # paper
    foot_mass: 0.06 # paper
    rotor_inertia: 0.001 # kg m2, as seen at the joint
    max_torque: 10
  # torque = kp e + ki I^integral_order e + kd D^derivative_order e
  controller: { kp: 30, ki: 30, kd: 0.8, integral_order: 0.9, derivative_order: 0.9 }

# Its bodies and motors are those of go1.yaml.
go1:
  stance_height: 0.28
  controller: { kp: 100, ki: 100, kd: 3, integral_order: 0.9, derivative_order: 0.9 }
