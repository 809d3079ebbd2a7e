"""The crew's tables, on SQLite or PostgreSQL. Times are Unix seconds."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

VERSION = 2  # a change to a table needs a new number, and a migration in store.py

metadata = MetaData()


def _session_column(*, primary_key: bool = False) -> Column[str]:
    owner = ForeignKey("crew_sessions.id", ondelete="cascade")
    return Column("session", Text, owner, primary_key=primary_key, nullable=False, index=True)


version = Table("crew_version", metadata, Column("number", Integer, nullable=False))

sessions = Table(
    "crew_sessions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("root", Text, nullable=False, index=True),
    Column("parent", Text, index=True),
    Column("persona", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("target", Text),  # null is the persona's
    Column("access", Text, nullable=False),
    Column("thread", Text),  # where its human is reached, as CHANNEL:CONVERSATION
    Column("created", Double, nullable=False),
    Column("updated", Double, nullable=False),
    Column("state", Text, nullable=False),
    Column("note", Text, nullable=False, default=""),
    Column("wake_at", Double, index=True),  # set only while Idle
    Column("wake", Integer, nullable=False, default=0),  # how often it has become Idle
    Column("turn", Integer, nullable=False, default=0),
    Column("lease", Text),  # the one attempt at that turn whose work counts
    Column("draft", Text, nullable=False, default=""),  # what that attempt is saying
    Column("todos", JSON, nullable=False, default=list),
    Column("result", Text, nullable=False, default=""),
    Column("logged", Integer, nullable=False, default=0),  # the number of its last entry
    Column("read", Integer, nullable=False, default=0),  # the last that a finished turn saw
    Column("brief", Text, nullable=False, default=""),
    Column("briefed", Integer, nullable=False, default=0),  # the last that the brief replaces
    Column("renewed", Double, nullable=False),  # when a human last spoke: its budget starts there
    Column("stalls", Integer, nullable=False, default=0),  # turns in a row without progress
    Column("stopped", Boolean, nullable=False, default=False),
    Index("crew_sessions_by_state", "state"),
)

entries = Table(
    "crew_entries",
    metadata,
    _session_column(primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("why", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("awaited", Boolean, nullable=False, default=False),  # a reply that the session awaited
    Column("files", JSON, nullable=False, default=dict),  # each is "read" or "changed"
)

# What a session last read or wrote of each file, by its real path.
seen_files = Table(
    "crew_seen",
    metadata,
    _session_column(primary_key=True),
    Column("path", Text, primary_key=True),
    Column("digest", Text, nullable=False),
)

# One change to one file. The kind is own, uncertain or left_out. With no mode, there is no file.
edits = Table(
    "crew_edits",
    metadata,
    _session_column(primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("turn", Integer, nullable=False),
    Column("path", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("lease", Text, index=True),  # set until the write is known to be over
    Column("undone", Boolean, nullable=False, default=False),
    Column("before_mode", Integer),
    Column("after_mode", Integer),
    Column("before_data", LargeBinary),
    Column("after_data", LargeBinary),
)

# Questions and approvals. The kind is question, halt (Parley's own question) or approval.
# A question's status goes from open to closed. An approval's goes from open to denied, or to
# approved and then started, and is cut if that turn did not finish. Each ends as closed.
asks = Table(
    "crew_asks",
    metadata,
    Column("id", Text, primary_key=True),
    _session_column(),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("text", Text, nullable=False),
    Column("detail", Text, nullable=False, default=""),
    Column("action", Text),  # an approval's kind of action
)

# A reply that a session awaits from a peer. It is due after the peer's turn that reads `entry` or,
# if that is null, when the peer is done.
awaited_replies = Table(
    "crew_debts",
    metadata,
    _session_column(),
    Column("peer", Text, nullable=False, index=True),
    Column("entry", Integer),
    Column("blocks", Boolean, nullable=False),
)

# One row for each time that an agent was started. It stays after its session is deleted.
spending = Table(
    "crew_spending",
    metadata,
    Column("id", Text, primary_key=True),
    Column("session", Text, nullable=False, index=True),
    Column("at", Double, nullable=False, index=True),
    Column("seconds", Double, nullable=False, default=0),
    Column("cost", Double, nullable=False, default=0),
)

# The last heartbeat of each worker on a shared database.
workers = Table(
    "crew_workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("seen", Double, nullable=False),  # by the database's clock
)

# What sessions have to tell the user in a thread. The channel turns each into posts.
notices = Table(
    "crew_notices",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=True),
    _session_column(),
    Column("thread", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("ask", Text),
)

# The messages that a channel is to send, or has sent.
posts = Table(
    "crew_posts",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=True),
    Column("session", Text, ForeignKey("crew_sessions.id", ondelete="cascade"), index=True),
    Column("thread", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("ask", Text),
    Column("offer", Boolean, nullable=False, default=False),  # its ask may be approved there
    Column("receipt", Text, index=True),  # the channel's name for the message, once it is sent
    sqlite_autoincrement=True,  # one that is deleted while being sent leaves its id to no other
)

# The session that each thread talks to.
thread_sessions = Table(
    "crew_bindings", metadata, Column("thread", Text, primary_key=True), _session_column()
)

# The messages that have been acted on. The thread is a channel's, or else a session's id.
received_messages = Table(
    "crew_heard",
    metadata,
    Column("thread", Text, primary_key=True),
    Column("id", Text, primary_key=True),
)

missions = Table(
    "crew_missions",
    metadata,
    Column("name", Text, primary_key=True),
    Column("cron", Text, nullable=False),
    Column("timezone", Text, nullable=False),
    Column("persona", Text, nullable=False),
    Column("prompt", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("reuse", Boolean, nullable=False),
    Column("thread", Text),
    Column("next_at", Double),  # null while it is paused
    Column("last_at", Double),
    Column("session", Text, ForeignKey("crew_sessions.id", ondelete="set null")),
    Column("note", Text, nullable=False, default=""),
)

memories = Table(
    "crew_memories",
    metadata,
    Column("id", Text, primary_key=True),
    Column("persona", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("vector", LargeBinary),
    Column("model", Text),
    Column("created", Double, nullable=False),
    Index("crew_memories_by_owner", "persona", "folder"),
)
