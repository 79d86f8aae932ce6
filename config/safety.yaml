# The mode machine's moves and guards. SI units. All values are chosen, and proved in simulation only.
format_version: 1

damping: 3.0 # kd when passive or stopped, as in Unitree's own examples
scripted_kp: 60.0 # while standing up and lying down
scripted_kd: 2.0
crouch_height: 0.1 # from hip to foot centre, with the knees almost fully bent
lean_share: 0.7 # 1 puts the feet straight below the trunk, farther than a policy leans
lean_time_constant: 0.15 # of the filter on the tilt that scripted moves lean against

tuck_seconds: 1.0
rise_seconds: 1.5
hold_seconds: 0.3 # longer than the policy's history, which is therefore all of a standing robot
handover_seconds: 0.5
lower_seconds: 1.5
release_seconds: 1.5

# Before lying down the policy stands until every joint has been this slow for this long.
still_joint_speed: 0.8
still_seconds: 0.3
settle_timeout: 3.0

# The policy runs only while the feet bear the weight. Their load comes from the joints' torques.
support_time_constant: 0.15
support_seconds: 0.3 # for which the load has to stay over or under a share
bearing_share: 0.55 # of the weight, from which the policy takes over; standing gives about 0.8
lifted_share: 0.2 # under which the robot goes back to holding its pose

# Faults that damp at once.
max_tilt: 1.1 # from the vertical; a 51% slope is 0.47
max_state_age: 0.05
max_state_delay: 0.04 # by which a state may be later than states were, and still count
max_target_age: 0.07 # from the sample that a target answers
max_time_out_of_servo: 0.02 # in which a robot falls 2 mm
joint_range_margin: 0.15 # beyond the URDF's stops; a real folded knee has read 0.055 beyond
max_torque_share: 0.7 # of a motor's limit, averaged over torque_time_constant
torque_time_constant: 0.5
max_power: 600.0 # the sum of |torque x speed|, averaged over power_time_constant
power_time_constant: 0.1
max_rising_error: 0.6 # between target and joint while standing up

# Heat (degrees C, the hottest motor) and battery (percent): a warning, then the robot lies down.
warn_temperature: 65.0
max_temperature: 75.0
warn_battery: 20.0
min_battery: 10.0

# Standing up is refused until the robot has lain this quietly for this long.
quiet_seconds: 0.5
quiet_joint_speed: 1.0
quiet_torque: 2.0 # beyond what damping explains
