-- {"kind":"Directory","name":"subject:b2b8519fac93bca2d16b41689c3ed0d8b273bf66366c1904472f767b681471f6:shop"}
CREATE TABLE object (format INTEGER NOT NULL, state TEXT NOT NULL);
INSERT INTO object VALUES (1, '{"holder":null,"keys":[],"released":[["action_f3317ad4ec00d22ba240da8489dba9d8fa2795d41c1e5cdc3234d656_28_0",4952475643304]]}');
