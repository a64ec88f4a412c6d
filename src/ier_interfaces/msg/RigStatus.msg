# The reset manager's state. Latched, and repeated for each heartbeat of a pending ResetRig request.

string READY=ready            # No reset is in progress.
string RESETTING=resetting
string RECOVERING=recovering
string WAITING=waiting        # For a servo to cool, or for the emergency stop to be cleared.
string PAUSED=paused          # Until an operator calls reset_episode, across restarts too.
string state
string message
uint64 reset                  # Rises whenever a reset begins, and is the manager's lease for it.
bool needs_operator           # It is paused, or waits for the emergency stop to be cleared.
string command_owner          # The NAME/LEASE that it granted last; empty until its first reset.
