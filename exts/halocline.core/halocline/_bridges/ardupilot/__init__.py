"""ArduPilot in the loop, through the JSON back end of its SITL."""
