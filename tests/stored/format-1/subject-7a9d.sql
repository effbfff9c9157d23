-- {"kind":"Directory","name":"subject:d35f56a883ace865cdb42e74e5ad20b32d2b95f29f43f6ba334c2850ee16081b:shop"}
CREATE TABLE object (format INTEGER NOT NULL, state TEXT NOT NULL);
INSERT INTO object VALUES (1, '{"holder":{"action":"action_11a9f3b22181b5b0b4ae70e6ae21109b5e2e701fc44a6dec978539d9_1_0","fingerprint":"d35f56a883ace865cdb42e74e5ad20b32d2b95f29f43f6ba334c2850ee16081b"},"keys":[],"released":[]}');
