# The mode machine's moves and guards. SI units. All values are chosen, and proved in simulation only.
format_version: 1

damping: 3.0 # kd when passive or stopped, as in Unitree's own examples
scripted_kp: 60.0 # while standing up and lying down
scripted_kd: 2.0
crouch_height: 0.1 # from hip to foot centre, with the knees almost fully bent
lean_time_constant: 0.15 # of the filter on the tilt that scripted moves lean against

tuck_seconds: 1.0
rise_seconds: 1.5
hold_seconds: 0.3 # longer than the policy's history, which is therefore all of a standing robot
handover_seconds: 0.3
lower_seconds: 1.5
release_seconds: 1.5

# Before lying down the policy stands until every joint has been this slow for this long.
still_joint_speed: 0.8
still_seconds: 0.3
settle_timeout: 3.0

max_tilt: 1.0 # from the vertical; a 51% slope is 0.47
max_target_age: 0.1 # from the sample that a target answers
