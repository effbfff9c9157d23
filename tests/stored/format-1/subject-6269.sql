-- {"kind":"Directory","name":"subject:10b7ec20627e655c817aa550036f8eed8c76906b115450720474bd1d13d6b4d1:shop"}
CREATE TABLE object (format INTEGER NOT NULL, state TEXT NOT NULL);
INSERT INTO object VALUES (1, '{"holder":{"action":"action_f3317ad4ec00d22ba240da8489dba9d87aa48ce3b503f9fc85ec44b4_23_0","fingerprint":"f469817a55a308c86b92b797fe81f7568977104e5f35d268915003812c718486"},"keys":[],"released":[]}');
