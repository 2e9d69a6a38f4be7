"""The ZED bridge: streams a simulated ZED 2i into the ZED SDK, and checks the depth that the SDK will compute."""
