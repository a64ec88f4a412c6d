# One servo's reading.
string joint
uint8 id
float64 position     # rad
float64 goal         # rad, after the limits
float64 velocity     # rad/s
float64 load         # signed fraction of the stall value; see docs/nodes/dynamixel_driver.md
float64 temperature  # degrees Celsius
float64 voltage      # V
bool powered         # torque is on
string[] errors      # overload, heat, voltage, encoder, electrical
