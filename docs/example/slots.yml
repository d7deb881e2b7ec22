quantity: {type: number}
date: {type: date}
