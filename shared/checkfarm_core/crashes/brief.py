"""A crash from anywhere else, written down by a person or an agent."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from checkfarm_core.crashes.model import Crash, frame


class BriefFrame(BaseModel):
    model_config = ConfigDict(extra="forbid")

    symbol: str = Field(default="", max_length=200)
    own: bool = False
    file: str = Field(default="", max_length=120)
    line: int | None = None


class Brief(BaseModel):
    model_config = ConfigDict(extra="forbid")

    bundle: str = Field(default="", max_length=255)
    type: str = Field(default="", max_length=80)
    signal: str = Field(default="", max_length=20)
    message: str = Field(default="", max_length=300)
    version: str = Field(default="", max_length=40)
    device: str = Field(default="", max_length=60)
    os: str = Field(default="", max_length=60)
    link: str = Field(default="", max_length=2000)
    steps: list[Annotated[str, Field(max_length=200)]] = Field([], max_length=20)
    frames: list[BriefFrame] = Field(default=[], max_length=12)

    def as_crash(self) -> Crash:
        thread = tuple(frame(each.symbol, each.own, each.file, each.line) for each in self.frames)
        facts = self.model_dump(exclude={"frames", "steps"})
        steps = tuple(step for step in self.steps if step.strip())
        return Crash(format="brief", thread=thread, steps=steps, **facts)
