"""The water itself: waves, temperature and light."""
