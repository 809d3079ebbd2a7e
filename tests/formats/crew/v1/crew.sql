BEGIN TRANSACTION;
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('3f08f86a-5693-44f0-911b-830c38a72d95','1',1798871602000,1798871602000,'parley-crew');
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
INSERT INTO "crew_asks" VALUES('72d35ed472','68f87f60fe',1.79887160324955773351e+09,'approval','open','Run echo audited >> log','echo audited >> log','command');
CREATE TABLE crew_bindings (
	thread TEXT NOT NULL,
	session TEXT NOT NULL,
	PRIMARY KEY (thread),
	FOREIGN KEY(session) REFERENCES crew_sessions (id) ON DELETE cascade
);
INSERT INTO "crew_bindings" VALUES('chat:ann','68f87f60fe');
CREATE TABLE crew_debts (
	session TEXT NOT NULL,
	peer TEXT NOT NULL,
	entry INTEGER,
	blocks BOOLEAN NOT NULL,
	FOREIGN KEY(session) REFERENCES crew_sessions (id) ON DELETE cascade
);
INSERT INTO "crew_debts" VALUES('8ecfd50d27','0727d469ec',NULL,1);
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
INSERT INTO "crew_entries" VALUES('8ecfd50d27',1,1.79887160278451943397e+09,'message','user','task','Release the ledger',0,'{}');
INSERT INTO "crew_entries" VALUES('8ecfd50d27',2,1.79887160301473975187e+09,'tool','lead#8ecfd50d27','','Read /project/ledger.py',0,'{"ledger.py": "read"}');
INSERT INTO "crew_entries" VALUES('8ecfd50d27',3,1.79887160303980708124e+09,'reply','lead#8ecfd50d27','','Déjà vu.',0,'{}');
INSERT INTO "crew_entries" VALUES('8ecfd50d27',4,1.79887160304039192201e+09,'event','lead#8ecfd50d27','to perf#0727d469ec: delegate','Measure it',0,'{}');
INSERT INTO "crew_entries" VALUES('0727d469ec',1,1.79887160304053497317e+09,'message','lead#8ecfd50d27','delegate','Measure it',0,'{}');
INSERT INTO "crew_entries" VALUES('68f87f60fe',1,1.79887160317989897723e+09,'message','user','task','Audit it',0,'{}');
INSERT INTO "crew_entries" VALUES('68f87f60fe',2,1.79887160324997711184e+09,'event','security#68f87f60fe','asks for approval','Run echo audited >> log

```
echo audited >> log
```',0,'{}');
CREATE TABLE crew_heard (
	thread TEXT NOT NULL,
	id TEXT NOT NULL,
	PRIMARY KEY (thread, id)
);
INSERT INTO "crew_heard" VALUES('chat:ann','1');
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
INSERT INTO "crew_memories" VALUES('55605803fac5f704','lead','/project','The ledger rounds half to even.',NULL,NULL,1.7988716030195214748e+09);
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
INSERT INTO "crew_missions" VALUES('sweep','0 0 1 1 *','Europe/Paris','lead','Sweep','/project',0,NULL,1767222000.0,NULL,NULL,'');
CREATE TABLE crew_notices (
	id INTEGER NOT NULL,
	session TEXT NOT NULL,
	thread TEXT NOT NULL,
	text TEXT NOT NULL,
	ask TEXT,
	PRIMARY KEY (id),
	FOREIGN KEY(session) REFERENCES crew_sessions (id) ON DELETE cascade
);
INSERT INTO "crew_notices" VALUES(1,'68f87f60fe','chat:ann','Run echo audited >> log','72d35ed472');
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
INSERT INTO "crew_posts" VALUES(1,NULL,'chat:ann','Your next task starts a new session.',NULL,0,NULL);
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
INSERT INTO "crew_sessions" VALUES('8ecfd50d27','8ecfd50d27',NULL,'lead','Release the ledger','/project',NULL,'read',NULL,1.79887160277904272084e+09,1.79887160304560518261e+09,'AwaitingPeer','',NULL,1,1,NULL,'','[{"text": "Check", "done": false}, {"text": "Ship", "done": false}]','Déjà vu.',4,1,'',0,1.79887160277904272084e+09,0,0);
INSERT INTO "crew_sessions" VALUES('0727d469ec','8ecfd50d27','8ecfd50d27','perf','Measure it','/project',NULL,'read',NULL,1798871603.03995,1.79887160307635927199e+09,'Running','',NULL,1,1,'85bfb79264','','[]','',1,0,'',0,1798871603.03995,0,0);
INSERT INTO "crew_sessions" VALUES('68f87f60fe','68f87f60fe',NULL,'security','Audit it','/project',NULL,'read','chat:ann',1.79887160317914605138e+09,1.79887160334537744518e+09,'AwaitingApproval','',NULL,1,1,NULL,'','[]','',2,1,'',0,1.79887160317914605138e+09,0,0);
CREATE TABLE crew_spending (
	id TEXT NOT NULL,
	session TEXT NOT NULL,
	at DOUBLE NOT NULL,
	seconds DOUBLE NOT NULL,
	cost DOUBLE NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "crew_spending" VALUES('461f2cc343','8ecfd50d27',1.79887160287399983406e+09,1.58556791000592056661e-01,0.0);
INSERT INTO "crew_spending" VALUES('85bfb79264','0727d469ec',1.79887160307627320295e+09,0.0,0.0);
INSERT INTO "crew_spending" VALUES('41e2ff68f3','68f87f60fe',1.79887160319667553905e+09,5.03778980000788578763e-02,0.0);
CREATE TABLE crew_version (
	number INTEGER NOT NULL
);
INSERT INTO "crew_version" VALUES(1);
CREATE TABLE crew_workers (
	id TEXT NOT NULL,
	seen DOUBLE NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "crew_workers" VALUES('0123456789',1767222000.0);
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES('8ecfd50d27:1','{"namedArgs":{},"positionalArgs":["8ecfd50d27",1]}',1798871602000);
INSERT INTO "workflow_input" VALUES('0727d469ec:1','{"namedArgs":{},"positionalArgs":["0727d469ec",1]}',1798871603000);
INSERT INTO "workflow_input" VALUES('68f87f60fe:1','{"namedArgs":{},"positionalArgs":["68f87f60fe",1]}',1798871603000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('8ecfd50d27:1','null',NULL,1798871603000);
INSERT INTO "workflow_output" VALUES('68f87f60fe:1','null',NULL,1798871603000);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES('8ecfd50d27:1','SUCCESS','wake',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798871602000,1798871603000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798871603000,'null',NULL,NULL,0,'parley-crew','ebcf4906-adc1-4700-a1c4-dae67b05af2c',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('0727d469ec:1','PENDING','wake',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798871603000,1798871603000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'0620cb15-89de-4c08-b117-9662571012c0',NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'parley-crew','0620cb15-89de-4c08-b117-9662571012c0',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('68f87f60fe:1','SUCCESS','wake',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798871603000,1798871603000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798871603000,'null',NULL,NULL,0,'parley-crew','98922fcf-6525-44d8-a324-9b490d9e83c9',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX ix_crew_sessions_root ON crew_sessions (root);
CREATE INDEX ix_crew_sessions_wake_at ON crew_sessions (wake_at);
CREATE INDEX ix_crew_sessions_parent ON crew_sessions (parent);
CREATE INDEX crew_sessions_by_state ON crew_sessions (state);
CREATE INDEX ix_crew_spending_session ON crew_spending (session);
CREATE INDEX ix_crew_spending_at ON crew_spending (at);
CREATE INDEX crew_memories_by_owner ON crew_memories (persona, folder);
CREATE INDEX ix_crew_entries_session ON crew_entries (session);
CREATE INDEX ix_crew_asks_session ON crew_asks (session);
CREATE INDEX ix_crew_asks_status ON crew_asks (status);
CREATE INDEX ix_crew_debts_session ON crew_debts (session);
CREATE INDEX ix_crew_debts_peer ON crew_debts (peer);
CREATE INDEX ix_crew_notices_session ON crew_notices (session);
CREATE INDEX ix_crew_posts_session ON crew_posts (session);
CREATE INDEX ix_crew_posts_receipt ON crew_posts (receipt);
CREATE INDEX ix_crew_bindings_session ON crew_bindings (session);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('crew_posts',1);
COMMIT;
