CREATE CONSTRAINT `event_at` IF NOT EXISTS FOR (n:`Event`) REQUIRE (n.`at`) IS UNIQUE;
CREATE CONSTRAINT `person_id` IF NOT EXISTS FOR (n:`Person`) REQUIRE (n.`id`) IS UNIQUE;
CREATE CONSTRAINT `tag_name` IF NOT EXISTS FOR (n:`Tag`) REQUIRE (n.`name`) IS UNIQUE;
CREATE RANGE INDEX `person_name` IF NOT EXISTS FOR (n:`Person`) ON (n.`name`);
