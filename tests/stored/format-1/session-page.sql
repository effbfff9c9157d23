-- {"kind":"Session","name":"712b9981e491f3fdd7d19a76c9b24390:shop"}
CREATE TABLE object (format INTEGER NOT NULL, state TEXT NOT NULL);
INSERT INTO object VALUES (1, '{"tenant_id":"shop","actor_id":"ada","address":"712b9981e491f3fdd7d19a76c9b24390","name":"page","listed":true,"created_at":4952475633480,"epoch":3148846733}');
CREATE TABLE webhooks (task INTEGER, id TEXT, webhook TEXT NOT NULL, PRIMARY KEY (task, id)) WITHOUT ROWID;
CREATE TABLE outbox (id INTEGER PRIMARY KEY, due INTEGER NOT NULL, letter TEXT NOT NULL);
CREATE TABLE log (id INTEGER PRIMARY KEY, task INTEGER NOT NULL, at INTEGER NOT NULL, head TEXT, facts TEXT NOT NULL);
INSERT INTO log VALUES (1000, 1, 4952475633480, '{"last":1,"first":0,"context":{"used":6,"window":0},"open":[[{"start":1,"end":2}]]}', '[{"accepted":{"id":"task_712b9981e491f3fdd7d19a76c9b2439001dd0bf5fe03b9d51c072ed1_1","caller":{"tenantId":"shop","actorId":"ada","roles":[]},"work":"message","attended":true,"via":{"chat":{"message_id":"m1","rewinds":null}}}},"turn_began",{"heard":{"parts":[{"text":"Hello"}]}},{"attempted":"reply"}]');
INSERT INTO log VALUES (2000, 1, 4952475633548, '{"last":2,"first":0,"context":{"used":25,"window":128000}}', '[{"replied":{"parts":[{"text":"You said: Hello"}],"finish":"stop","usage":{"input":22,"output":3}}},{"turn_ended":{"ending":"completed","context":{"used":25,"window":128000}}},{"ended":"completed"}]');
INSERT INTO log VALUES (3000, 3, 4952475633560, '{"last":3,"first":0,"context":{"used":7,"window":128000},"frame":3,"open":[[{"start":3,"end":4}]]}', '[{"accepted":{"id":"task_712b9981e491f3fdd7d19a76c9b24390aeb7f68434a09aff18547c19_3","caller":{"tenantId":"shop","actorId":"ada","roles":[]},"work":"message","attended":true,"via":{"chat":{"message_id":"m1","rewinds":1}}}},{"reframed":{"frame":{"hidden":[{"start":1,"end":3}],"summary":null,"writes":[],"discarded":[{"start":1,"end":3}]},"usage":{"input":0,"output":0}}},"turn_began",{"heard":{"parts":[{"text":"Hello again"}]}},{"attempted":"reply"}]');
INSERT INTO log VALUES (4000, 3, 4952475633622, '{"last":4,"first":0,"context":{"used":27,"window":128000},"frame":3}', '[{"replied":{"parts":[{"text":"You said: Hello again"}],"finish":"stop","usage":{"input":23,"output":4}}},{"turn_ended":{"ending":"completed","context":{"used":27,"window":128000}}},{"ended":"completed"}]');
CREATE TABLE requests (key TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, task INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO requests VALUES ('chat
m1', '', 3);
