from carrier import carrier

TFMessage = carrier("transforms")
