"""What the wiki and memory hand back. Importing this loads neither."""

from pydantic import Field

from parley.core.model import Model


class PageInfo(Model):
    name: str
    title: str
    updated: float


class Page(Model):
    name: str
    text: str
    revision: str = Field(description="Give it as the base of your next write.")


class Revision(Model):
    revision: str
    author: str
    created: float
    summary: str


class PageHit(Model):
    name: str
    title: str
    excerpt: str


class Memory(Model):
    id: str
    persona: str
    folder: str
    text: str
    created: float
