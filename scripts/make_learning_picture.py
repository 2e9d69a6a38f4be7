"""Draw docs/images/learning.jpg: each Gymnasium task, a little way into an episode."""

import runpy
from pathlib import Path
from typing import Any

import gymnasium
from make_pictures import save

STEPS = {"StationKeeping": 10, "WaypointTracking": 50, "PipelineFollowing": 60}


def main() -> None:
    controllers, pictures = (
        runpy.run_path(str(Path(__file__).parent / "examples/gym_controllers.py"))["CONTROLLERS"],
        [],
    )
    for task, steps in STEPS.items():
        env: Any = gymnasium.make(f"halocline.gym:halocline/{task}-v0", render_mode="rgb_array", render_size=[400, 300])
        observation, _ = env.reset(seed=1)
        for _ in range(steps):
            observation, *_ = env.step(controllers[task](observation[None])[0])
        pictures.append(env.render())
    save("learning.jpg", pictures, 3)


if __name__ == "__main__":
    main()
