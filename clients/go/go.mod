module kubeling

go 1.26
