# Isaac Lab's flat velocity task for the Go1. A run's own settings are in its params/env.yaml.
format_version: 1
joints: FL_first_by_joint
period: 0.02
observation:
  [linear_velocity, angular_velocity, gravity, command, joint_position, joint_velocity, last_action]
grouped_by: term
history_starts_with: first_frame
stand_pose: [0.1, -0.1, 0.1, -0.1, 0.8, 0.8, 1.0, 1.0, -1.5, -1.5, -1.5, -1.5]
# It trains with an actuator network, which behaves much like these gains.
kp: 19.3
kd: 0.8
action_scale: 0.25
