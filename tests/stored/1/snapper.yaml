version: 1
extends: fusilier
length: [0.25, 0.35]
habitat: {height: [0.5, 3]}
