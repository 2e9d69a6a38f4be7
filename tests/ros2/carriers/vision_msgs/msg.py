from carrier import carrier

Detection3DArray = carrier("header detections")
