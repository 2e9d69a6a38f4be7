from carrier import carrier

Octomap = carrier("header binary id resolution data")
