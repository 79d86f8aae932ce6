format_version: 1
joints: FL_first_by_joint
period: 0.02
observation: [{term: command, scale: [2, 2, 0.25]}, last_action]
stand_pose: [0, 0, 0, 0, 0.9, 0.9, 0.9, 0.9, -1.5, -1.5, -1.5, -1.5]
kp: 60
kd: [1, 1, 1, 1, 1, 1, 1, 1, 1.5, 1.5, 1.5, 1.5]
action_scale: 0.25
command_limit: [0.4, 0.2, 0.8]
