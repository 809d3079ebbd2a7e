BEGIN TRANSACTION;
CREATE TABLE crew_asks (
	id TEXT NOT NULL,
	session TEXT NOT NULL,
	at DOUBLE NOT NULL,
	kind TEXT NOT NULL,
	status TEXT NOT NULL,
	text TEXT NOT NULL,
	detail TEXT NOT NULL,
	action TEXT,
	PRIMARY KEY (id),
	FOREIGN KEY(session) REFERENCES crew_sessions (id) ON DELETE cascade
);
CREATE TABLE crew_bindings (
	thread TEXT NOT NULL,
	session TEXT NOT NULL,
	PRIMARY KEY (thread),
	FOREIGN KEY(session) REFERENCES crew_sessions (id) ON DELETE cascade
);
CREATE TABLE crew_debts (
	session TEXT NOT NULL,
	peer TEXT NOT NULL,
	entry INTEGER,
	blocks BOOLEAN NOT NULL,
	FOREIGN KEY(session) REFERENCES crew_sessions (id) ON DELETE cascade
);
CREATE TABLE crew_edits (
	session TEXT NOT NULL,
	number INTEGER NOT NULL,
	turn INTEGER NOT NULL,
	path TEXT NOT NULL,
	kind TEXT NOT NULL,
	lease TEXT,
	undone BOOLEAN NOT NULL,
	before_mode INTEGER,
	after_mode INTEGER,
	before_data BLOB,
	after_data BLOB,
	PRIMARY KEY (session, number),
	FOREIGN KEY(session) REFERENCES crew_sessions (id) ON DELETE cascade
);
INSERT INTO "crew_edits" VALUES('9d40880c81',1,1,'/project/notes','own',NULL,0,33188,33188,X'6F6C640A',X'6E65770A');
CREATE TABLE crew_entries (
	session TEXT NOT NULL,
	number INTEGER NOT NULL,
	at DOUBLE NOT NULL,
	kind TEXT NOT NULL,
	sender TEXT NOT NULL,
	why TEXT NOT NULL,
	text TEXT NOT NULL,
	awaited BOOLEAN NOT NULL,
	files JSON NOT NULL,
	PRIMARY KEY (session, number),
	FOREIGN KEY(session) REFERENCES crew_sessions (id) ON DELETE cascade
);
CREATE TABLE crew_heard (
	thread TEXT NOT NULL,
	id TEXT NOT NULL,
	PRIMARY KEY (thread, id)
);
CREATE TABLE crew_memories (
	id TEXT NOT NULL,
	persona TEXT NOT NULL,
	folder TEXT NOT NULL,
	text TEXT NOT NULL,
	vector BLOB,
	model TEXT,
	created DOUBLE NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE crew_missions (
	name TEXT NOT NULL,
	cron TEXT NOT NULL,
	timezone TEXT NOT NULL,
	persona TEXT NOT NULL,
	prompt TEXT NOT NULL,
	folder TEXT NOT NULL,
	reuse BOOLEAN NOT NULL,
	thread TEXT,
	next_at DOUBLE,
	last_at DOUBLE,
	session TEXT,
	note TEXT NOT NULL,
	PRIMARY KEY (name),
	FOREIGN KEY(session) REFERENCES crew_sessions (id) ON DELETE set null
);
CREATE TABLE crew_notices (
	id INTEGER NOT NULL,
	session TEXT NOT NULL,
	thread TEXT NOT NULL,
	text TEXT NOT NULL,
	ask TEXT,
	PRIMARY KEY (id),
	FOREIGN KEY(session) REFERENCES crew_sessions (id) ON DELETE cascade
);
CREATE TABLE crew_posts (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	session TEXT,
	thread TEXT NOT NULL,
	text TEXT NOT NULL,
	ask TEXT,
	offer BOOLEAN NOT NULL,
	receipt TEXT,
	FOREIGN KEY(session) REFERENCES crew_sessions (id) ON DELETE cascade
);
CREATE TABLE crew_seen (
	session TEXT NOT NULL,
	path TEXT NOT NULL,
	digest TEXT NOT NULL,
	PRIMARY KEY (session, path),
	FOREIGN KEY(session) REFERENCES crew_sessions (id) ON DELETE cascade
);
INSERT INTO "crew_seen" VALUES('9d40880c81','/project/notes','7aa7a5359173d05b63cfd682e3c38487f3cb4f7f1d60659fe59fab1505977d4c');
CREATE TABLE crew_sessions (
	id TEXT NOT NULL,
	root TEXT NOT NULL,
	parent TEXT,
	persona TEXT NOT NULL,
	title TEXT NOT NULL,
	folder TEXT NOT NULL,
	target TEXT,
	access TEXT NOT NULL,
	thread TEXT,
	created DOUBLE NOT NULL,
	updated DOUBLE NOT NULL,
	state TEXT NOT NULL,
	note TEXT NOT NULL,
	wake_at DOUBLE,
	wake INTEGER NOT NULL,
	turn INTEGER NOT NULL,
	lease TEXT,
	draft TEXT NOT NULL,
	todos JSON NOT NULL,
	result TEXT NOT NULL,
	logged INTEGER NOT NULL,
	read INTEGER NOT NULL,
	brief TEXT NOT NULL,
	briefed INTEGER NOT NULL,
	renewed DOUBLE NOT NULL,
	stalls INTEGER NOT NULL,
	stopped BOOLEAN NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "crew_sessions" VALUES('9d40880c81','9d40880c81',NULL,'builder','Rewrite the notes','/project',NULL,'edit',NULL,1.79889959582645154005e+09,1.79889959582977867124e+09,'Dormant','',NULL,0,1,NULL,'','[]','',0,0,'',0,1.79889959582645154005e+09,0,0);
CREATE TABLE crew_spending (
	id TEXT NOT NULL,
	session TEXT NOT NULL,
	at DOUBLE NOT NULL,
	seconds DOUBLE NOT NULL,
	cost DOUBLE NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE crew_version (
	number INTEGER NOT NULL
);
INSERT INTO "crew_version" VALUES(2);
CREATE TABLE crew_workers (
	id TEXT NOT NULL,
	seen DOUBLE NOT NULL,
	PRIMARY KEY (id)
);
CREATE INDEX ix_crew_sessions_root ON crew_sessions (root);
CREATE INDEX crew_sessions_by_state ON crew_sessions (state);
CREATE INDEX ix_crew_sessions_parent ON crew_sessions (parent);
CREATE INDEX ix_crew_sessions_wake_at ON crew_sessions (wake_at);
CREATE INDEX ix_crew_spending_session ON crew_spending (session);
CREATE INDEX ix_crew_spending_at ON crew_spending (at);
CREATE INDEX crew_memories_by_owner ON crew_memories (persona, folder);
CREATE INDEX ix_crew_entries_session ON crew_entries (session);
CREATE INDEX ix_crew_seen_session ON crew_seen (session);
CREATE INDEX ix_crew_edits_lease ON crew_edits (lease);
CREATE INDEX ix_crew_edits_session ON crew_edits (session);
CREATE INDEX ix_crew_asks_session ON crew_asks (session);
CREATE INDEX ix_crew_asks_status ON crew_asks (status);
CREATE INDEX ix_crew_debts_session ON crew_debts (session);
CREATE INDEX ix_crew_debts_peer ON crew_debts (peer);
CREATE INDEX ix_crew_notices_session ON crew_notices (session);
CREATE INDEX ix_crew_posts_session ON crew_posts (session);
CREATE INDEX ix_crew_posts_receipt ON crew_posts (receipt);
CREATE INDEX ix_crew_bindings_session ON crew_bindings (session);
DELETE FROM "sqlite_sequence";
COMMIT;
