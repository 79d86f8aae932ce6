# go2_rl_gym's policies, such as CTS. They are for a Go2, and keep their past frames themselves.
format_version: 1
joints: FL_first_by_leg
period: 0.02
observation:
  - {term: angular_velocity, scale: 0.25}
  - gravity
  - {term: command, scale: [2.0, 2.0, 0.25]}
  - joint_position
  - {term: joint_velocity, scale: 0.05}
  - last_action
stand_pose: [0.1, 0.8, -1.5, -0.1, 0.8, -1.5, 0.1, 1.0, -1.5, -0.1, 1.0, -1.5]
kp: 20
kd: 0.5
action_scale: 0.25
command_limit: [2.0, 1.0, 2.5] # those of its own deployment
