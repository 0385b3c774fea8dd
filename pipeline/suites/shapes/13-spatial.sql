-- Geometry, and spatial indexes.

-- data
CREATE TABLE location (id INT PRIMARY KEY, spot POINT NOT NULL /*!80003 SRID 0 */, SPATIAL KEY (spot));
INSERT INTO location SELECT n, POINT({{ random('x', 1000) }} + 0.25, {{ random('y', 1000) }} + 0.4)
  FROM numbers WHERE n <= {{ 3000 * scale }};
ANALYZE TABLE location;

-- case spatial-index: Finds the points in a rectangle by the index.
SELECT COUNT(*) FROM location
  WHERE MBRContains(ST_GeomFromText('POLYGON((100 100, 300 100, 300 300, 100 300, 100 100))'), spot);

-- case spatial-contains: Tests points against a polygon.
SELECT SUM(ST_Contains(ST_GeomFromText('POLYGON((0 0, 900 0, 900 900, 450 450, 0 900, 0 0))'), spot))
  FROM location WHERE id <= {{ 500 * scale }};

-- case spatial-distance: Finds the points that are nearest to one.
SELECT id FROM location WHERE id <= {{ 1500 * scale }} ORDER BY ST_Distance(spot, POINT(500, 500)), id LIMIT 10;

-- case spatial-intersection: Computes the areas in which polygons overlap.
SELECT ROUND(SUM(ST_Area(ST_Intersection(
    ST_GeomFromText('POLYGON((0 0, 100 0, 100 100, 0 100, 0 0))'),
    ST_GeomFromText(CONCAT('POLYGON((', id, ' 10, 200 10, 200 50, ', id, ' 50, ', id, ' 10))'))))))
  FROM region;

-- case spatial-text: Writes points as text, and parses them again.
SELECT SUM(ST_X(ST_GeomFromText(ST_AsText(spot)))) FROM location WHERE id <= {{ 1500 * scale }};
