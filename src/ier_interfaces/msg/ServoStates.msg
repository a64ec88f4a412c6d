# The driver's state, once a cycle. No reading in it is older than the stamp.
std_msgs/Header header

string RELAXED=relaxed        # torque off, or holding if hold_on_halt; a command makes it active
string ACTIVE=active          # following commands
string COOLING=cooling        # a servo is hot; ends by itself
string FAULT=fault            # lasts until recover_servos succeeds
string RECOVERING=recovering  # ends as relaxed or fault
string STOPPED=stopped        # emergency stop; lasts until clear_emergency_stop
string state
string message                # the cause, for the operator

# Empty, or: overload, heat, voltage, encoder, electrical, silent, disconnected, power, watchdog, setup
string fault
string fault_joint            # empty if the fault is the whole bus's

# The frame_id and stamp of the latest command whose goals have been read back from every servo.
string command_owner
builtin_interfaces/Time command_stamp

# Counts since the driver started
uint32 interruptions          # times that it left the active state
uint32 retries                # readings lost and asked for again
uint32 overruns               # cycles that took longer than their period
uint32 refusals               # malformed or old commands, and another owner's

ServoState[] servos           # every servo in the rig file's order; empty if any reply was lost
