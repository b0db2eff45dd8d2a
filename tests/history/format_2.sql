-- A history as format version 2 wrote it. Every release must open it, so never edit this file.
PRAGMA application_id = 1414681672;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY,
    series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    body TEXT NOT NULL
);
CREATE TABLE checks (
    id INTEGER PRIMARY KEY,
    series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    key TEXT NOT NULL,
    category TEXT NOT NULL,
    subject TEXT NOT NULL,
    description TEXT,
    expected TEXT,
    status TEXT NOT NULL,
    reason TEXT,
    checked TEXT NOT NULL,
    digest TEXT, type TEXT, announced INTEGER NOT NULL DEFAULT 0,
    UNIQUE (series, key)
);
INSERT INTO "checks" VALUES(1,1,'t__model_exists','schema','t',NULL,'it to exist','passed','Expected it to exist, found a table.','2027-01-01T03:20:47.631620+00:00',NULL,'model_exists',0);
INSERT INTO "checks" VALUES(2,1,'t__undeclared_columns','schema','t',NULL,'only the columns that the contract declares','passed','Expected only the columns that the contract declares, found no others.','2027-01-01T03:20:47.631620+00:00',NULL,'undeclared_columns',0);
INSERT INTO "checks" VALUES(3,1,'t__n__field_is_present','schema','t.n',NULL,'it to exist','passed','Expected it to exist, found INTEGER.','2027-01-01T03:20:47.631620+00:00',NULL,'field_is_present',0);
INSERT INTO "checks" VALUES(4,1,'t__n__field_required','schema','t.n',NULL,'no NULL','passed','Expected no NULL, found 0 bad rows in 11.','2027-01-01T03:20:47.631620+00:00','1c41b989431048a5','field_required',0);
INSERT INTO "checks" VALUES(5,1,'t__n__u__n__field_relationships','schema','t.n',NULL,'every (n) in u (n)','passed','Expected every (n) in u (n), found 0 bad rows in 11.','2027-01-01T03:20:47.631620+00:00',NULL,'field_relationships',0);
INSERT INTO "checks" VALUES(6,1,'t__d__field_is_present','schema','t.d',NULL,'it to exist','passed','Expected it to exist, found DATE.','2027-01-01T03:20:47.631620+00:00',NULL,'field_is_present',0);
INSERT INTO "checks" VALUES(7,1,'t__d__field_type','schema','t.d',NULL,'the logical type date','passed','Expected the logical type date, found DATE.','2027-01-01T03:20:47.631620+00:00',NULL,'field_type',0);
INSERT INTO "checks" VALUES(8,1,'t__c__field_is_present','schema','t.c',NULL,'it to exist','passed','Expected it to exist, found VARCHAR.','2027-01-01T03:20:47.631620+00:00',NULL,'field_is_present',0);
INSERT INTO "checks" VALUES(9,1,'u__model_exists','schema','u',NULL,'it to exist','passed','Expected it to exist, found a table.','2027-01-01T03:20:47.631620+00:00',NULL,'model_exists',0);
INSERT INTO "checks" VALUES(10,1,'u__undeclared_columns','schema','u',NULL,'only the columns that the contract declares','passed','Expected only the columns that the contract declares, found no others.','2027-01-01T03:20:47.631620+00:00',NULL,'undeclared_columns',0);
INSERT INTO "checks" VALUES(11,1,'u__n__field_is_present','schema','u.n',NULL,'it to exist','passed','Expected it to exist, found INTEGER.','2027-01-01T03:20:47.631620+00:00',NULL,'field_is_present',0);
INSERT INTO "checks" VALUES(12,1,'t__servicelevel_frequency','servicelevel','t',NULL,'the newest data to be no older than 1 d (by d)','warning','Expected the newest data to be no older than 1 d (by d), found one 1,085.1 days old.','2027-01-01T03:20:47.631620+00:00',NULL,'servicelevel_frequency',0);
INSERT INTO "checks" VALUES(13,1,'t__d__field_is_delivered','schema','t.d',NULL,'dlt''s latest load to deliver it','passed','Expected dlt''s latest load to deliver it, found a value in it.','2027-01-01T03:20:47.631620+00:00',NULL,'field_is_delivered',0);
INSERT INTO "checks" VALUES(14,1,'t__c__field_is_delivered','schema','t.c',NULL,'dlt''s latest load to deliver it','passed','Expected dlt''s latest load to deliver it, found a value in it.','2027-01-01T03:20:47.631620+00:00',NULL,'field_is_delivered',0);
INSERT INTO "checks" VALUES(15,1,'u__servicelevel_frequency','servicelevel','u',NULL,NULL,'unchecked','u has no time column, and no recorded run has seen it change yet.','2027-01-01T03:20:47.631620+00:00',NULL,'servicelevel_frequency',0);
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY,
    "check" INTEGER NOT NULL REFERENCES checks ON DELETE CASCADE,
    status TEXT NOT NULL,
    reason TEXT,
    began TEXT NOT NULL,
    ended TEXT
);
INSERT INTO "incidents" VALUES(1,12,'warning','Expected the newest data to be no older than 1 d (by d), found one 1,086.1 days old.','2027-01-01T03:20:47.462953+00:00',NULL);
CREATE TABLE memories (
    series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    name TEXT NOT NULL,
    memory TEXT NOT NULL,
    started TEXT NOT NULL,
    PRIMARY KEY (series, name)
);
INSERT INTO "memories" VALUES(1,'t','{"place":"76543b74855ab0c3","change":null,"coverage":{"shape":"7d477fb86492f451","numbers":{"c0167e577b91aa3a":"0","775bbc3edd32131f":"0","a41c222cfda9a417":"0","7c65591ce7ce6ba4":"0","b3d84c30127e43b4":"9"},"read_whole":1798773647.439338,"parents":{"775bbc3edd32131f":["#5538084321037697043","1"]},"files":[],"layout":"","until":1704927600,"look_back":3600},"filled":["c","d"],"judged":[]}','2027-01-01T03:20:47.631620+00:00');
INSERT INTO "memories" VALUES(1,'u','{"place":"22af0b6d2fa8f2ed","change":{"rows":1,"columns":"36e3fcf72e7f357c","digest":"e0150d16dee91457","seen":1798773647.439338,"before":null,"looked":1798773647.625247},"coverage":null,"filled":[],"judged":[]}','2027-01-01T03:20:47.631620+00:00');
CREATE TABLE outcomes (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    "check" INTEGER NOT NULL,
    status TEXT NOT NULL,
    observed REAL,
    reason TEXT,
    expires TEXT,
    PRIMARY KEY (run, "check")
) WITHOUT ROWID;
INSERT INTO "outcomes" VALUES(1,1,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(1,2,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(1,3,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(1,4,'passed',0.0,NULL,NULL);
INSERT INTO "outcomes" VALUES(1,5,'passed',0.0,NULL,NULL);
INSERT INTO "outcomes" VALUES(1,6,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(1,7,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(1,8,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(1,9,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(1,10,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(1,11,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(1,12,'warning',1704931200.0,'Expected the newest data to be no older than 1 d (by d), found one 1,086.1 days old.',NULL);
INSERT INTO "outcomes" VALUES(1,13,'passed',0.0,NULL,NULL);
INSERT INTO "outcomes" VALUES(1,14,'passed',0.0,NULL,NULL);
INSERT INTO "outcomes" VALUES(1,15,'unchecked',NULL,'u has no time column, and no recorded run has seen it change yet.',NULL);
INSERT INTO "outcomes" VALUES(2,1,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(2,2,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(2,3,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(2,4,'passed',0.0,NULL,NULL);
INSERT INTO "outcomes" VALUES(2,5,'passed',0.0,NULL,NULL);
INSERT INTO "outcomes" VALUES(2,6,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(2,7,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(2,8,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(2,9,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(2,10,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(2,11,'passed',NULL,NULL,NULL);
INSERT INTO "outcomes" VALUES(2,12,'warning',1705017600.0,'Expected the newest data to be no older than 1 d (by d), found one 1,085.1 days old.',NULL);
INSERT INTO "outcomes" VALUES(2,13,'passed',0.0,NULL,NULL);
INSERT INTO "outcomes" VALUES(2,14,'passed',0.0,NULL,NULL);
INSERT INTO "outcomes" VALUES(2,15,'unchecked',NULL,'u has no time column, and no recorded run has seen it change yet.',NULL);
CREATE TABLE readings (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    name TEXT NOT NULL,
    place TEXT NOT NULL,
    rows INTEGER NOT NULL,
    rows_read INTEGER NOT NULL,
    PRIMARY KEY (run, name)
) WITHOUT ROWID;
INSERT INTO "readings" VALUES(1,'t','76543b74855ab0c3',10,10);
INSERT INTO "readings" VALUES(1,'u','22af0b6d2fa8f2ed',1,1);
INSERT INTO "readings" VALUES(2,'t','76543b74855ab0c3',11,3);
INSERT INTO "readings" VALUES(2,'u','22af0b6d2fa8f2ed',1,1);
CREATE TABLE rounds (
    path TEXT NOT NULL,
    target TEXT NOT NULL,
    schedule TEXT NOT NULL,
    digest TEXT NOT NULL,
    finished TEXT NOT NULL,
    PRIMARY KEY (path, target, schedule)
);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    started TEXT NOT NULL,
    finished TEXT NOT NULL,
    scope TEXT NOT NULL,
    result TEXT NOT NULL,
    standing TEXT,
    error TEXT,
    counts TEXT NOT NULL,
    contract_version TEXT,
    troth_version TEXT NOT NULL
);
INSERT INTO "runs" VALUES(1,1,'2027-01-01T03:20:47.462953+00:00','2027-01-01T03:20:47.572524+00:00','full','warning','warning',NULL,'{"passed": 13, "warning": 1, "unchecked": 1, "deselected": 0}','1.0.0','0.1.0');
INSERT INTO "runs" VALUES(2,1,'2027-01-01T03:20:47.631620+00:00','2027-01-01T03:20:47.714312+00:00','full','warning','warning',NULL,'{"passed": 13, "warning": 1, "unchecked": 1, "deselected": 0}','1.0.0','0.1.0');
CREATE TABLE series (
    id INTEGER PRIMARY KEY,
    contract TEXT,
    server TEXT,
    path TEXT NOT NULL,
    standing TEXT,
    judged TEXT,
    announced TEXT
, named INTEGER, watcher TEXT);
INSERT INTO "series" VALUES(1,'c','dev','../c.odcs.yaml','warning','2027-01-01T03:20:47.631620+00:00',NULL,1,NULL);
CREATE INDEX runs_in_time ON runs (series, started);
CREATE INDEX incidents_of_check ON incidents ("check", ended);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',2);
COMMIT;
